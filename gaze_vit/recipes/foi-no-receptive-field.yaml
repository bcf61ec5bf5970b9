# An ablation of FOI-ViT (Kaushal et al., Supplementary Table I). In a study it takes the scanpath that foi picks.
#   gaze-vit study --recipes foi foi-no-receptive-field --data DIR --output_dir OUT
base: foi
receptive_field: false
study:
  about: foi without the larger receptive fields
  follows: foi
