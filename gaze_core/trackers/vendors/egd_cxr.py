"""The EGD-CXR data set: one radiologist's Gazepoint recordings, with positions also in the DICOM's pixels."""

from gaze_core.trackers.export import Export
from gaze_core.trackers.gaze import Format, Gaze
from gaze_core.trackers.vendors.gazepoint import last_valid_rows

SCREEN_WIDTH, SCREEN_HEIGHT = 1920, 1080
_SIDES = {side: f"image_{side}_pad" for side in ("left", "top", "right", "bottom")}


def read(export: Export) -> Gaze:
    """Use the master sheet's padding if it is there, since that also holds for resized copies of the images."""
    text = {"recording": "SESSION_ID", "image": "DICOM_ID"}
    if sheet := export.neighbour("master_sheet.csv", header=("dicom_id", *_SIDES.values())):
        pads = sheet.table(text={"id": "dicom_id"}, numbers=_SIDES).dropna().drop_duplicates("id")
        table = last_valid_rows(export, text, {"x": "FPOGX", "y": "FPOGY"}, {"recording"})
        whole = _whole_ids(set(table["image"]) - {""}, set(pads["id"]))
        table = table.assign(id=table["image"].map(lambda name: whole.get(name, name)).astype("str")).merge(
            pads, "left", "id"
        )
        table["x"], table["width"] = table["x"] * SCREEN_WIDTH, SCREEN_WIDTH - table["left"] - table["right"]
        table["y"], table["height"] = table["y"] * SCREEN_HEIGHT, SCREEN_HEIGHT - table["top"] - table["bottom"]
        table["screen_width"], table["screen_height"] = SCREEN_WIDTH, SCREEN_HEIGHT
        no_box = f"has no row in {sheet.path}. Add one with its padding, or give its box with --placement"
        return Gaze(table, "screen_px", readers="radiologist", whole_names=whole, no_box=no_box)
    table = last_valid_rows(export, text, {"x": "X_ORIGINAL", "y": "Y_ORIGINAL"}, {"recording"})
    return Gaze(table, "image_px", readers="radiologist")


def _whole_ids(names: set[str], ids: set[str]) -> dict[str, str]:
    """The published fixations lack the last characters of some ids."""
    longer = {name: [whole for whole in ids if whole.startswith(name)] for name in names - ids}
    return {name: found[0] for name, found in longer.items() if len(found) == 1 and len(name) > len(found[0]) / 2}


FORMATS = [Format("EGD-CXR", ("DICOM_ID", "X_ORIGINAL"), read, twins=r"^(fixations|eye_gaze)")]
