# OGA on a part of each image's patches, drawn by gaze, with the class token's attention aligned.
#   gaze-vit train --recipe oga-fast --data DIR --output_dir OUT
# docs/oga-fast.md has its scores, and what was tried.
base: oga
patch_share: 0.25
patch_blur: 1.0
decoy_share: 0.25
align: both
alpha: 0.5
num_train_epochs: 8
eval_strategy: "no"
bf16: auto
study:
  about: OGA-ViT on patches drawn by gaze, with the class token's attention aligned
  choose: {}
