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
        pads = sheet.table(text={"image": "dicom_id"}, numbers=_SIDES).dropna().drop_duplicates("image")
        table = last_valid_rows(export, text, {"x": "FPOGX", "y": "FPOGY"}, {"recording"}).merge(pads, "left", "image")
        table["x"], table["width"] = table["x"] * SCREEN_WIDTH, SCREEN_WIDTH - table["left"] - table["right"]
        table["y"], table["height"] = table["y"] * SCREEN_HEIGHT, SCREEN_HEIGHT - table["top"] - table["bottom"]
        return Gaze(table, "screen_px", readers="radiologist")
    table = last_valid_rows(export, text, {"x": "X_ORIGINAL", "y": "Y_ORIGINAL"}, {"recording"})
    return Gaze(table, "image_px", readers="radiologist")


FORMATS = [Format("EGD-CXR", ("DICOM_ID", "X_ORIGINAL"), read, twins=r"^(fixations|eye_gaze)")]
