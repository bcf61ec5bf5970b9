# OGA-ViT as Kaushal et al. describe it: every layer trained, the last layer's attention aligned with gaze.
#   accelerate launch train_oga.py --data DIR --output_dir OUT
# The paper gives no learning rate or batch size. docs/oga.md has our choices and the scores.
method: oga
model_name_or_path: google/vit-base-patch16-224-in21k
alpha: 0.05
num_train_epochs: 30
per_device_train_batch_size: 8
learning_rate: 1.0e-4
head_learning_rate: 3.0e-3
warmup_steps: 0.1
weight_decay: 0.01
study:
  about: OGA-ViT, with attention aligned to gaze
  choose:
    alpha: [0.01, 0.05, 0.1]
