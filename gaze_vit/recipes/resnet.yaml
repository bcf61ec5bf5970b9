# The ResNet-50 baseline of Kaushal et al. (Table II). They give no settings for it, so it takes Table I's.
#   gaze-vit train --recipe resnet --data DIR --output_dir OUT
# docs/baselines.md has our choices.
method: resnet
model_name_or_path: microsoft/resnet-50
image_size: [224, 224]
gaze: none
num_train_epochs: 15
per_device_train_batch_size: 10
learning_rate: 1.0e-4
weight_decay: 1.0e-4
lr_scheduler_type: constant
max_grad_norm: 0
study:
  about: ResNet
