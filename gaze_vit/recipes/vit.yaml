# FOI-ViT's control (Kaushal et al., Table I): the same transformer on all 1,250 patches, with learned positions.
#   gaze-vit train --recipe vit --data DIR --output_dir OUT
# docs/benchmarks.md has its run time.
method: vit
gaze: none
num_train_epochs: 15
per_device_train_batch_size: 10
learning_rate: 1.0e-4
weight_decay: 1.0e-4
lr_scheduler_type: constant
max_grad_norm: 0
study:
  about: the control ViT, on all patches
