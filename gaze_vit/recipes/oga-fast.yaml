# OGA on 40% of each image's patches, drawn by gaze, with the class token's attention aligned.
#   gaze-vit train --recipe oga-fast --data DIR --output_dir OUT
# docs/oga-fast.md has its scores, and what was tried.
base: oga
model_name_or_path: facebook/dinov2-small
learning_rate: 3.0e-5
layer_decay: 0.8
head_learning_rate: 1.0e-3
patch_share: 0.4
patch_blur: 1.0
patch_power: 4.0
patch_by_mean: true
decoy_share: 0.2
refit_bias: true
align: class_token
alpha: 0.5
num_train_epochs: 6
eval_strategy: "no"
bf16: auto
study:
  about: OGA-ViT on patches drawn by gaze, with the class token's attention aligned
  choose: {}
