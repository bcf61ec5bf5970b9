# An ablation of FOI-ViT (Kaushal et al., Supplementary Table I). In a study it takes the scanpath that foi picks.
#   gaze-vit study --recipes foi foi-no-jitter --data DIR --output_dir OUT
base: foi
jitter: false
study:
  about: foi without jitter
  follows: foi
