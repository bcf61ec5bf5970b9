"""Train FOI-ViT: accelerate launch train_foi.py --data DIR --output_dir OUT [flags]."""

import sys

from gaze_vit.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "--recipe", "foi", "--synthetic", *sys.argv[1:]]))
