"""Train OGA-ViT: accelerate launch train_oga.py --data DIR --output_dir OUT [flags]."""

import sys

from gaze_vit.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "--recipe", "oga", "--synthetic", *sys.argv[1:]]))
