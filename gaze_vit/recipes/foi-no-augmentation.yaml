# An ablation of FOI-ViT (Kaushal et al., Supplementary Table I). In a study it takes the scanpath that foi picks.
#   gaze-vit study --recipes foi foi-no-augmentation --data DIR --output_dir OUT
base: foi
jitter: false
receptive_field: false
study:
  about: foi with neither augmentation
  follows: foi
