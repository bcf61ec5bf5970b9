# OGA on a part of each image's patches, drawn by gaze, with the class token's attention aligned.
#   gaze-vit train --recipe oga-fast --data DIR --output_dir OUT
# docs/oga-fast.md has its run times and scores.
base: oga
patch_share: 0.25
patch_blur: 1.0
decoy_share: 0.25
align: class_token
alpha: 0.3
num_train_epochs: 5
eval_strategy: "no"
bf16: auto
study:
  choose: {}
  rivals:
    all-patches: {gaze: none, patch_share: 1}
