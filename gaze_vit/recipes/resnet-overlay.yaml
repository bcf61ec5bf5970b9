# ResNet-50 on images with their readers' gaze drawn over them (Kaushal et al., Table II).
#   gaze-vit train --recipe resnet-overlay --data DIR --output_dir OUT
# It needs gaze at prediction too, so give predict a data folder.
base: resnet
image_size: [500, 1000]
gaze: own
gaze_overlay: true
study:
  about: ResNet, with gaze drawn over the image
