"""Send a model or a data folder to the Hugging Face Hub, privately unless --public."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="MODEL_OR_DATA_DIR", help="a trained model's folder, or a data folder")
    parser.add_argument("repo_id", metavar="REPO_ID", help="OWNER/NAME on the Hub")
    parser.add_argument("--public", action="store_true", help="let anyone download it")
    parser.add_argument("--dry_run", action="store_true", help="list the files that would go, with no network")
    parser.add_argument("--output_dir", metavar="OUT", help="with --dry_run: write those files here, to look at them")
    data = parser.add_argument_group("for a data folder")
    data.add_argument(
        "--columns", nargs="+", action="extend", default=[], metavar="NAME", help="extra label columns to send"
    )
    data.add_argument(
        "--deidentified", action="store_true", help="state that the pixels identify nobody, so none need be hidden"
    )
    data.add_argument("--key", metavar="FILE", help="where the replaced ids are kept (default: DIR/hub_key.csv)")


def run(args: argparse.Namespace) -> None:
    from gaze_core.hub.pushing import push

    flags = ("public", "dry_run", "output_dir", "columns", "deidentified", "key")
    pushed = push(args.folder, args.repo_id, **{flag: getattr(args, flag) for flag in flags})
    where = f"the {'private' if pushed.private else 'public'} {pushed.repo_type} repository {pushed.repo_id}"
    print(f"{'Would send' if args.dry_run else 'Sent'} {len(pushed.files)} files to {where}:")
    print(*(f"  {name}" for name in pushed.files), *pushed.notes, sep="\n")
    print(pushed.url or "This was a dry run, so nothing was sent.")
