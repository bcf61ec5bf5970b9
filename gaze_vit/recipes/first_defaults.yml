# The value of each flag that decides a fit, as it was when the flag first appeared. Never change one.
#
# A stored run or study that does not mention a flag was trained with this value. So a changed default shows as a
# changed setting, and a new flag, listed with the value that does nothing, leaves stored fits valid.
all:
  gaze: own
  positive_label: null
  num_train_epochs: 3.0
  max_steps: -1
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 1
  train_sampling_strategy: random
  dataloader_drop_last: false
  optim: adamw_torch_fused
  learning_rate: 5.0e-5
  head_learning_rate: null
  lr_scheduler_type: linear
  warmup_steps: 0
  weight_decay: 0.0
  adam_beta1: 0.9
  adam_beta2: 0.999
  adam_epsilon: 1.0e-8
  max_grad_norm: 1.0
  label_smoothing_factor: 0.0
  eval_strategy: epoch
  load_best_model_at_end: true
  metric_for_best_model: loss
  bf16: null
  fp16: false
  seed: 42
  data_seed: null
oga:
  model_name_or_path: google/vit-base-patch16-224-in21k
  image_size: null
  alpha: 0.05
  trainable_layers: null
  layer_decay: 1.0
  align: all
  aligned_layers: 1
  blur: 0.0
  weigh_by_duration: false
  experts_only: false
  order_weight: 0.0
  heads_for: null
  patch_share: 1.0
  patch_blur: 1.0
  patch_power: 1.0
  patch_by_mean: false
  decoy_share: 0.0
  refit_bias: false
  min_crop: 1.0
  flip: false
foi:
  <<: &transformer
    image_size: [500, 1000]
    patch_size: 20
    hidden_size: 1024
    num_hidden_layers: 3
    num_attention_heads: 8
    head_dim: 64
    intermediate_size: 1024
    hidden_dropout_prob: 0.1
    embedding_dropout_prob: 0.1
  scanpath: null
  experts_only: true
  correct_only: true
  min_fixations: 41
  min_variance_quantile: 0.5
  jitter: true
  jitter_prob: 0.05
  receptive_field: true
  receptive_field_probs: [0.8, 0.15, 0.05]
vit:
  <<: *transformer
  gaze_overlay: false
resnet:
  model_name_or_path: microsoft/resnet-50
  image_size: [224, 224]
  gaze_overlay: false
