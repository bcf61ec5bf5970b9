# FOI-ViT as Kaushal et al. describe it (Table I): every image is read along one expert's scanpath.
#   accelerate launch train_foi.py --data DIR --output_dir OUT
# The model's shape and the scanpath filters default to the paper's. docs/benchmarks.md has run times.
method: foi
num_train_epochs: 15
per_device_train_batch_size: 10
learning_rate: 1.0e-4
weight_decay: 1.0e-4
lr_scheduler_type: constant
max_grad_norm: 0
study:
  about: FOI-ViT, which reads along one scanpath
  choose:
    scanpath: all
