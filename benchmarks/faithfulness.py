"""Deletion and insertion for every map, on the test images of trained models. It decides the default map.

python benchmarks/faithfulness.py MODEL DATA [MODEL DATA ...] [--images 30]
"""

import argparse
import time

import pandas as pd

import gaze_vit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="+", metavar="MODEL DATA")
    parser.add_argument("--images", type=int, default=30)
    args = parser.parse_args()
    if len(args.pairs) % 2:
        parser.error("give a data folder after each model")
    gains = {}
    for model, data in zip(args.pairs[::2], args.pairs[1::2], strict=True):
        start = time.process_time()
        found = gaze_vit.explain(model, data, part="test", limit=args.images, faithfulness=args.images, bf16=True)
        table = found.faithfulness.assign(gaze_cc=pd.DataFrame(one.gaze_cc for one in found).mean())
        print(f"\n{model} on {data}: {time.process_time() - start:.0f} CPU seconds\n{table.round(3)}", flush=True)
        gains[model] = table["gain"]
    print(f"\nMean gain over a random map\n{pd.DataFrame(gains).mean(axis=1).sort_values(ascending=False).round(3)}")


if __name__ == "__main__":
    main()
