# The control ViT on images with their readers' gaze drawn over them (Kaushal et al., Table II).
#   gaze-vit train --recipe vit-overlay --data DIR --output_dir OUT
# It needs gaze at prediction too, so give predict a data folder.
base: vit
gaze: own
gaze_overlay: true
study:
  about: the control ViT, with gaze drawn over the image
