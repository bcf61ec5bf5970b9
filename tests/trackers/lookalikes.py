"""Look-alikes of every tracker's export, written from a scene whose right reading is known.

Each writer saves the scene as its vendor would, with that format's repeats and distractions, and returns the export
and the flags that it needs.
"""

import gzip
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

SIZES = {"a.png": (400, 200), "b.png": (300, 300)}
EPOCH_NS = 1_754_690_230_000_000_000


def data_folder(root, sizes=SIZES):
    folder = root / "data é"
    for name, size in sizes.items():
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size).save(folder / "images" / name)
    return folder


def stored(folder):
    return pd.read_csv(folder / "fixations.csv", dtype={"image": str, "reader": str})


def gaze_of(folder):
    """(image, x, y) of each stored fixation, to three decimals."""
    return list(stored(folder)[["image", "x", "y"]].round(3).itertuples(index=False, name=None))


@dataclass
class Scene:
    """Ann looks at a.png, then b.png, each shown in `box` on `screen`. Positions `u`, `v` are on the image."""

    screen: tuple
    box: tuple
    fixations: pd.DataFrame

    @property
    def rows(self):
        return list(self.fixations.itertuples())

    @property
    def spans(self):
        groups = self.fixations.groupby("image")
        return [(image, rows.start.min() - 5, rows.end.max() + 5) for image, rows in groups]

    @property
    def placed(self):
        return {"placement": ",".join(map(str, self.box)), "screen": "{}x{}".format(*self.screen)}

    @property
    def on_image(self):
        return self.fixations[self.fixations.u.between(0, 1) & self.fixations.v.between(0, 1)]


def scene(seed=0, screen=(1920, 1080), box=(300, 100, 1000, 800), each=6):
    rng = np.random.default_rng(seed)
    uv = rng.uniform(-0.15, 1.15, (2 * each, 2))
    uv[[0, each]] = rng.uniform(0.1, 0.4, (2, 2))
    uv[abs(uv - uv.round()) < 0.005] = 0.25
    duration = 10 * rng.integers(12, 40, 2 * each)
    start = 1000 + (duration + 40).cumsum() - duration
    x, y = (box[:2] + uv * box[2:]).T
    columns = {"image": np.repeat(list(SIZES), each), "u": uv[:, 0], "v": uv[:, 1], "x": x, "y": y}
    columns |= {"fx": x / screen[0], "fy": y / screen[1], "start": start, "duration": duration, "end": start + duration}
    return Scene(screen, box, pd.DataFrame(columns))


def save(path, header, rows, separator=",", decimal=".", encoding="utf-8"):
    """`header` has commas between its names."""

    def text(cell):
        return f"{cell:.6f}".replace(".", decimal) if isinstance(cell, float) else str(cell)

    lines = [header.split(",")] if header else []
    content = "".join(separator.join(map(text, row)) + "\n" for row in [*lines, *rows]).encode(encoding)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def samples(s, step=10):
    """(time, fixation) throughout each fixation."""
    return [(time, f) for f in s.rows for time in range(f.start, f.end, step)]


CORE = (
    "world_timestamp,world_index,fixation_id,start_timestamp,duration,dispersion,norm_pos_x,norm_pos_y,"
    "x_scaled,y_scaled,on_surf"
)


def core_rows(fixations):
    return [
        (
            f.start / 1000 - 3,
            frame,
            f.Index,
            f.start / 1000 - 3,
            f.duration,
            1.2,
            f.fx + wobble,
            1 - f.fy - wobble,
            0,
            0,
            True,
        )
        for f in fixations
        for frame, wobble in enumerate((-0.02, 0.005, 0.015))
    ]


def _core_export(root, s):
    folder = root / "Ann/exports/000"
    marks = [(0, -3.0, "start experiment", 0.0), *((9, start / 1000 - 3, name, 0.0) for name, start, _ in s.spans)]
    save(folder / "annotations.csv", "index,timestamp,label,duration", marks)
    plain = "id,start_timestamp,duration,start_frame_index,end_frame_index,norm_pos_x,norm_pos_y"
    save(folder / "fixations.csv", plain, [(1, 0.5, 200, 1, 5, 0.5, 0.5)])
    save(folder / "export_info.csv", "key,value", [("Export Date", "01.01.2025")])
    return folder, s.placed | {"pattern": "{reader}/exports"}


def pupil_core(root, s):
    folder, flags = pupil_core_samples(root, s)
    save(folder / "surfaces/fixations_on_surface_Screen.csv", CORE, core_rows(s.rows))
    return folder, flags


def pupil_core_old(root, s):
    folder, flags = _core_export(root, s)
    header = "id,start_timestamp,duration,start_frame,end_frame,norm_pos_x,norm_pos_y,x_scaled,y_scaled,on_srf"
    rows = [(f.Index, f.start / 1000 - 3, f.duration, 1, 2, f.fx, 1 - f.fy, 0, 0, True) for f in s.rows]
    return save(folder / "surfaces/fixations_on_surface_Screen_1.5.csv", header, rows), flags


def pupil_core_samples(root, s):
    folder, flags = _core_export(root, s)
    header = "world_timestamp,world_index,gaze_timestamp,x_norm,y_norm,x_scaled,y_scaled,on_surf,confidence"
    rows = [(0, 0, time / 1000 - 3, f.fx, 1 - f.fy, 0, 0, True, 0.9) for time, f in samples(s, 5)]
    rows += [(0, 0, f.start / 1000 - 2.948, 0.9, 0.9, 0, 0, True, 0.1) for f in s.rows]
    save(folder / "surfaces/gaze_positions_on_surface_Screen.csv", header, rows)
    return folder, flags


def _ns(ms):
    return EPOCH_NS + int(ms) * 10**6


def _neon_export(root, s):
    save(root / "sections.csv", "section id,recording id,wearer name", [("s1", "r1", "Ann")])
    marks = [
        (0, "recording.begin"),
        *((t, f"{name[0]}.{edge}") for name, *ts in s.spans for t, edge in zip(ts, ("start", "end"), strict=True)),
    ]
    save(
        root / "events.csv",
        "recording id,timestamp [ns],name,type",
        [("r1", _ns(t), name, "cloud") for t, name in marks],
    )


_NEON = "fixation id,start timestamp [ns],end timestamp [ns],duration [ms],"
_ON_SURFACE = "fixation detected on surface,fixation x [normalized],fixation y [normalized]"


def neon_marker_mapper(root, s):
    _neon_export(root, s)
    rows = [
        (part, "r1", f.Index, _ns(f.start), _ns(f.end), f.duration, "true", f.fx, f.fy)
        for part in ("s1", "s2")
        for f in s.rows
    ]
    rows.append(("s1", "r1", 999, _ns(s.rows[0].start + 1), _ns(s.rows[0].end), 99, "false", "", ""))
    return save(root / "fixations.csv", f"section id,recording id,{_NEON}{_ON_SURFACE}", rows), s.placed


def neon_player(root, s):
    rows = [(f.Index, _ns(f.start), _ns(f.end), f.duration, True, f.fx, f.fy) for f in s.rows]
    times = save(root / "times.csv", "start,end,image", [(_ns(start), _ns(end), name) for name, start, end in s.spans])
    return save(root / "fixations_on_surface_Screen.csv", _NEON + _ON_SURFACE, rows), s.placed | {
        "reader": "Ann",
        "times": times,
    }


def neon_reference_image(root, s):
    _neon_export(root, s)
    Image.new("L", s.screen).save(root / "reference_image.jpeg")
    header = f"section id,recording id,{_NEON}fixation detected in reference image,fixation x [px],fixation y [px]"
    rows = [("s1", "r1", f.Index, _ns(f.start), _ns(f.end), f.duration, "TRUE", f.x, f.y) for f in s.rows]
    return save(root / "fixations.csv", header, rows), {"placement": s.placed["placement"]}


def neon_gaze(root, s):
    _neon_export(root, s)
    position = "gaze position on surface {} [normalized]"
    header = "recording id,timestamp [ns],gaze detected on surface,{},{},fixation id".format(
        *map(position.format, "xy")
    )
    rows = [("r1", _ns(t), "true", f.fx, f.fy, f.Index) for f in s.rows for t in (f.start, f.end)]
    return save(root / "gaze.csv", header, [("r1", _ns(0), "true", 0.5, 0.5, ""), *rows]), s.placed


def _tobii_rows(s, position, per_ms=1):
    """Each fixation begins before its image is named, and a saccade shares its index."""
    for f in s.rows:
        for offset, image, kind in ((0, "", "Fixation"), (8, f.image, "Fixation"), (16, f.image, "Fixation")):
            place = (*s.box, *position(f)) if image else ("",) * (4 + len(position(f)))
            yield ((f.start + offset) * per_ms, "Ann", "Rec 1", kind, f.duration, f.Index + 1, image, *place)
        yield (f.end * per_ms, "Ann", "Rec 1", "Saccade", 40, f.Index + 1, f.image, *s.box, *[""] * len(position(f)))


def tobii_pro_lab(root, s):
    def position(f):
        return (round(f.x), round(f.y), *((f.u, f.v) if 0 <= f.u <= 1 and 0 <= f.v <= 1 else ("", "")))

    header = (
        "Recording timestamp [ms],Participant name,Recording name,Eye movement type,Eye movement event duration [ms],"
        "Eye movement type index,Presented Media name,Presented Media position X [DACS px],"
        "Presented Media position Y [DACS px],Presented Media width [px],Presented Media height [px],"
        "Fixation point X [DACS px],Fixation point Y [DACS px],Fixation point X [MCS norm],Fixation point Y [MCS norm]"
    )
    rows = list(_tobii_rows(s, lambda f: (f.x, f.y, *position(f)[2:])))
    return save(root / "Data export.tsv", header, rows, "\t", ","), {}


def tobii_pro_lab_old(root, s):
    header = (
        "Recording timestamp,Participant name,Recording name,Eye movement type,Gaze event duration,"
        "Eye movement type index,Presented Media name,Presented Media position X (DACSpx),"
        "Presented Media position Y (DACSpx),Presented Media width,Presented Media height,"
        "Fixation point X,Fixation point Y"
    )
    return save(root / "export.tsv", header, _tobii_rows(s, lambda f: (f.x, f.y), 1000), "\t", encoding="utf-8-sig"), {}


def tobii_studio(root, s):
    header = (
        "RecordingTimestamp,ParticipantName,RecordingName,GazeEventType,GazeEventDuration,FixationIndex,MediaName,"
        "MediaPosX (ADCSpx),MediaPosY (ADCSpx),MediaWidth,MediaHeight,FixationPointX (MCSpx),FixationPointY (MCSpx),"
    )
    rows = _tobii_rows(s, lambda f: (f.x - s.box[0], f.y - s.box[1], "\r"))
    return save(root / "export.tsv", header, rows, "\t", encoding="utf-8-sig"), {}


def tobii_snapshots(root, s):
    header = (
        "Recording timestamp [μs],Participant name,Eye movement type,Gaze event duration [ms],Eye movement type index"
    )
    header += "".join(f",Mapped fixation {axis} [{name}]" for name in SIZES for axis in "XY")
    rows = []
    for f in s.rows:
        mapped = [
            cell for name, (w, h) in SIZES.items() for cell in ((f.u * w, f.v * h) if name == f.image else ("", ""))
        ]
        rows += [(1000 * (f.start + offset), "Ann", "Fixation", f.duration, f.Index, *mapped) for offset in (0, 20)]
    return save(root / "glasses.tsv", header, rows, "\t"), {}


def _asc(root, s, before, during, after):
    lines = ["** CONVERTED FROM Ann.edf", f"MSG\t5 DISPLAY_COORDS 0 0 {s.screen[0] - 1} {s.screen[1] - 1}"]
    for number, (name, start, end) in enumerate(s.spans):
        lines += [
            f"MSG\t{start} TRIALID {number}",
            f"START\t{start} \tLEFT\tRIGHT",
            "EVENTS\tGAZE\tLEFT",
            before(name, start),
        ]
        lines += [line for f in s.rows if f.image == name for line in during(f, number)]
        lines += [f"END\t{end} \tSAMPLES", after(name, end), f"MSG\t{end} TRIAL_RESULT 0"]
    return save(root / "Ann.asc", "", [[line] for line in lines])


def _efix(f, trial):
    """Both eyes in the first trial, and the right alone in the second."""
    eyes = {"R": 0} if trial else {"L": 0, "R": 25}
    return [
        f"EFIX {eye}   {f.start}\t{f.end - 1}\t{f.duration}\t {f.x + dx:.4f}\t {f.y:.4f}\t 661"
        for eye, dx in eyes.items()
    ]


def eyelink_imgload(root, s):
    left, top, width, height = s.box

    def load(name, start):
        where = (
            f"CENTER ..\\my stimuli\\{name} {left + width / 2} {top + height / 2}"
            if name == "a.png"
            else f"TOP_LEFT {name} {left} {top}"
        )
        return f"MSG\t{start + 500} 500 !V IMGLOAD {where} {width} {height}"

    return _asc(root, s, load, _efix, lambda name, end: ""), {}


def _trial_variable(name, end):
    return f"MSG\t{end} !V TRIAL_VAR picture {name}"


def eyelink_variables(root, s):
    return _asc(root, s, lambda name, start: "", _efix, _trial_variable), {"placement": s.placed["placement"]}


def eyelink_samples(root, s):
    def lines(f, trial):
        return [f"{t}\t {f.x:.4f}\t {f.y:.4f}\t 630.0\t....." for t in range(f.start, f.end, 4)] + [
            f"{f.end}\t .\t .\t 0.0"
        ]

    return _asc(root, s, lambda name, start: "", lines, _trial_variable), {"placement": s.placed["placement"]}


def eyelink_data_viewer(root, s):
    header = "RECORDING_SESSION_LABEL,TRIAL_INDEX,EYE_USED,CURRENT_FIX_X,CURRENT_FIX_Y,"
    header += "CURRENT_FIX_DURATION,CURRENT_FIX_START,block,scan"
    starts = {name: start for name, start, _ in s.spans}
    rows = [
        ("Ann", 1 + (f.image == "b.png"), "RIGHT", f.x, f.y, f.duration, f.start - starts[f.image], ".", f.image[0])
        for f in s.rows
    ]
    return save(root / "report.xls", header, rows, "\t", ",", "utf-16"), s.placed


_GAZEPOINT = "MEDIA_ID,MEDIA_NAME,TIME(2022/09/19 13:34:49.156),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,"


def _gazepoint_rows(s):
    """A first estimate, the result, and an invalid sample. Ids begin again with each image."""
    for f in s.rows:
        for shift, valid in ((0.1, 1), (0.0, 1), (0.2, 0)):
            media = int(f.image == "b.png")
            yield (
                f,
                (
                    media,
                    f.image[0],
                    0.0,
                    f.fx + shift,
                    f.fy,
                    f.start / 1000,
                    f.duration / 1000 - shift,
                    f.Index % (len(s.rows) // 2),
                    valid,
                ),
            )


def gazepoint(root, s):
    rows = [(*row, "") for _, row in _gazepoint_rows(s)]
    save(root / "Ann_fixations.csv", _GAZEPOINT, rows[1::3])
    return [save(root / "Ann_all_gaze.csv", _GAZEPOINT, rows), root / "Ann_fixations.csv"], s.placed


def gazepoint_all_gaze(root, s):
    return gazepoint(root, s)[0][0], s.placed


def egd_cxr(root, s):
    rows = [("1", *row, f.image[0], f.u * SIZES[f.image][0], f.v * SIZES[f.image][1]) for f, row in _gazepoint_rows(s)]
    return save(root / "fixations.csv", f"SESSION_ID,{_GAZEPOINT}DICOM_ID,X_ORIGINAL,Y_ORIGINAL", rows), {
        "reader": "Ann"
    }


def egd_cxr_with_padding(root, s):
    left, top, width, height = s.box
    pads = [(name[0], top, 1080 - top - height, left, 1920 - left - width) for name in SIZES]
    save(root / "master_sheet.csv", "dicom_id,image_top_pad,image_bottom_pad,image_left_pad,image_right_pad", pads)
    return egd_cxr(
        root, Scene(s.screen, s.box, s.fixations.assign(fx=s.fixations.x / 1920, fy=s.fixations.y / 1080, u=9.0))
    )


def smi_events(root, s):
    rows = [["[BeGaze]"], ["Subject:\tAnn"], ["Stimulus:\ta.png"], [""], ["Table Header for Fixations:"]]
    rows.append(["Event Type", "Trial", "Number", "Start", "End", "Duration", "Location X", "Location Y", "AOI hit"])
    rows += [("UserEvent", 1, 1, start * 1000, f"# Message: {name}") for name, start, _ in s.spans]
    rows.append(("UserEvent", 1, 3, s.rows[0].start * 1000, "# Message: UE-mouseclick left x=9 y=4"))
    for f in s.rows:
        rows += [
            (f"Fixation {eye}", 1, f.Index, f.start * 1000, f.end * 1000, f.duration * 1000, f.x, f.y, "-")
            for eye in "LR"
        ]
    return save(root / "Events.txt", "", rows), s.placed


def smi_statistics(root, s):
    header = (
        "Trial,Stimulus,Participant,Category,Event Start Trial Time [ms],Event Duration [ms],"
        "Fixation Position X [px],Fixation Position Y [px],AOI Name"
    )
    rows = [
        ("T1", f.image, "Ann", "Fixation", f.start, f.duration, f.x, f.y, aoi)
        for f in s.rows
        for aoi in ("disc", "all")
    ]
    return save(
        root / "Single.txt", header, [("T1", "a.png", "Ann", "Blink", 1, 90, "-", "-", "-"), *rows], ";", ","
    ), s.placed


def bids(root, s):
    """Two eyes, inherited sidecars, and y from the bottom."""
    run = root / "sub-01/beh/sub-01_task-read"
    for eye, shift in ((1, 0), (2, 30)):
        rows = [(0, "n/a", "n/a"), *((time, f.x + shift, s.screen[1] - f.y) for time, f in samples(s))]
        save(run.with_name(f"{run.name}_recording-eye{eye}_physio.tsv.gz"), "", rows, "\t")
        events = [(f.start, f.duration, "fixation") for f in s.rows] + [(5, 20, "blink")]
        save(run.with_name(f"{run.name}_recording-eye{eye}_physioevents.tsv.gz"), "", events, "\t")
    trials = [(start / 1000, (end - start) / 1000, f"stimuli/{name}") for name, start, end in s.spans]
    save(run.with_name(f"{run.name}_events.tsv"), "onset,duration,stim_file", trials, "\t")
    sidecars = {
        "physio": {
            "Columns": ["timestamp", "x_coordinate", "y_coordinate"],
            "SampleCoordinateSystem": "gaze-on-screen",
            "timestamp": {"Units": "ms"},
            "x_coordinate": {"Units": "pixel"},
        },
        "physioevents": {"Columns": ["onset", "duration", "trial_type"], "OnsetSource": "timestamp"},
        "events": {"StimulusPresentation": {"ScreenResolution": s.screen, "ScreenOrigin": ["bottom", "left"]}},
    }
    for kind, content in sidecars.items():
        (root / f"task-read_{kind}.json").write_text(json.dumps(content))
    return root, {"placement": s.placed["placement"], "reader": "Ann"}


def reflacx(root, s):
    """Positions are on the full-size DICOM, of which the folder has a smaller copy."""
    header = "timestamp_start_fixation,timestamp_end_fixation,x_position,y_position,"
    header += "xmin_shown_from_image,ymin_shown_from_image,xmax_shown_from_image,ymax_shown_from_image"
    for name, (w, h) in SIZES.items():
        rows = [
            (f.start / 1000, f.end / 1000, 8 * w * f.u, 8 * h * f.v, 0, 0, 8 * w, 8 * h)
            for f in s.rows
            if f.image == name
        ]
        save(root / f"main_data/P{name[0]}/fixations.csv", header, [*rows, (90.0, 90.2, 10, 10, 500, 500, 900, 900)])
    metadata = [(f"P{name[0]}", f"files/p10/s5/{name[0]}.dcm", 8 * w, 8 * h) for name, (w, h) in SIZES.items()]
    save(root / "main_data/metadata_phase_3.csv", "id,image,image_size_x,image_size_y", metadata)
    return root, {"reader": "Ann"}


def tobii_studio_2(root, s):
    header = (
        "Timestamp,ValidityLeft,ValidityRight,FixationIndex,StimuliName,MediaWidth,MediaHeight,MediaPosX,MediaPosY,"
    )
    header += "MappedFixationPointX,MappedFixationPointY,FixationDuration"
    rows = [["Participant:", "Ann"], ["Recording resolution:", "{} x {}".format(*s.screen)], [""], header.split(",")]
    for f in s.rows:
        media = (f.image, *s.box[2:], *s.box[:2])
        rows += [
            (f.start, 0, 4, f.Index + 1, *media, f.x - s.box[0], f.y - s.box[1], f.duration),
            (f.start + 20, 4, 4, f.Index + 1, *media, -1280, -1024, f.duration),
            (f.end, 0, 0, "", *media, "", "", ""),
        ]
    return save(root / "All-Data.tsv", "", rows, "\t"), {}


def imotions_old(root, s):
    header = "Name,StimulusName,Timestamp,GazeEventType,FixationSeq,FixationX,FixationY,FixationStart,FixationDuration"
    rows = [["#Export : sensors"], header.split(",")]
    for f in s.rows:
        rows += [("Ann", f.image[0], t, "Fixation", f.Index, f.x, f.y, f.start, f.duration) for t in (f.start, f.end)]
        rows.append(("Ann", f.image[0], f.end + 9, "Saccade", -1, -1, -1, -1, -1))
    return save(root / "001.txt", "", rows, "\t"), s.placed


def imotions(root, s):
    header = "Row,SourceStimuliName,Fixation Index,Fixation X,Fixation Y,Fixation Start,Fixation Duration"
    rows = [["#INFO", *[""] * 6], ["#Respondent Name", "Ann", *[""] * 5], ["#DATA", *[""] * 6], header.split(",")]
    for f in s.rows:
        rows += [(1, f.image[0], f.Index + 1, f.x, f.y, f.start, f.duration)] * 2 + [(2, f.image[0], *[""] * 5)]
    return save(root / "001.csv", "", rows), s.placed


def psychopy_iohub(root, s):
    """Both eyes, in units of the window's height."""
    width, height = s.screen
    rows = [
        (f"stim/{f.image}", f.end / 1000, eye, f.duration / 1000, (f.x - width / 2) / height, 0.5 - f.fy + shift, 0)
        for f in s.rows
        for eye, shift in ((21, 0), (22, 0.01))
    ]
    header = "picture,time,eye,duration,average_gaze_x,average_gaze_y,status"
    return save(root / "FixationEndEvent.txt", header, rows, "\t"), s.placed | {"units": "height", "reader": "Ann"}


def _quoted(cell):
    return '"' + (cell if isinstance(cell, str) else json.dumps(cell)).replace('"', '""') + '"'


def tobii_sdk(root, s):
    """The left eye is hardly ever found."""
    header = "system_time_stamp,scan" + "".join(
        f",{side}_gaze_point_on_display_area,{side}_gaze_point_validity" for side in ("left", "right")
    )
    rows = [(t * 1000, f.image, _quoted("(nan, nan)"), 0, _quoted(f"({f.fx}, {f.fy})"), 1) for t, f in samples(s)]
    return save(root / "gaze.csv", header, rows), s.placed | {"reader": "Ann"}


def jspsych_trials(s):
    box = dict(zip(("left", "top", "width", "height"), s.box, strict=True))
    trials = [{"stimulus": "<p>+</p>", "webgazer_data": [{"x": 5, "y": 5, "t": t} for t in range(900)]}]
    for name in SIZES:
        trials.append(
            {
                "stimulus": f'<p>Look</p>\n<img id="scan" src="https://lab.example/img/{name[0]}.jpg?v=2">',
                "webgazer_data": [{"x": f.x, "y": f.y, "t": t} for t, f in samples(s) if f.image == name],
                "webgazer_targets": {"#next": box | {"left": 3}, "#scan": box},
            }
        )
    return [{"trial_type": "html-keyboard-response", "subject": "Ann", "response": "a", **trial} for trial in trials]


def jspsych(root, s):
    header = "trial_type,subject,response,stimulus,webgazer_data,webgazer_targets"
    rows = [[_quoted(trial.get(name, "")) for name in header.split(",")] for trial in jspsych_trials(s)]
    return save(root / "data.csv", header.replace("_data", " Data"), rows), {}


def jspsych_json(root, s):
    return save(root / "data.json", "", [[json.dumps(jspsych_trials(s))]]), {}


def own_table(root, s):
    """Pixels from the centre with y up, as PsychoPy has them."""
    rows = [
        ("Ann", f.image, f.x - s.screen[0] / 2, s.screen[1] / 2 - f.y, f.start / 1000, f.end / 1000) for f in s.rows
    ]
    columns = ["reader=who", "image=stim", "x=gx,y=gy", "start=on", "end=off"]
    flags = {"columns": columns, "units": "screen_px", "origin": "center-up", "time_unit": "s"}
    return save(root / "log.csv", "who,stim,gx,gy,on,off", rows), s.placed | flags


def own_samples(root, s):
    rows = [
        (f.image, time * 1000, eye, f.u + shift, 1 - f.v)
        for time, f in samples(s)
        for eye, shift in (("left", 0), ("right", 0.1))
    ]
    columns = {"image": "stim", "time": "t", "eye": "eye", "x": "gx", "y": "gy"}
    flags = {"columns": columns, "units": "image_fraction", "origin": "bottom-left", "time_unit": "us", "reader": "Ann"}
    return save(root / "log.csv", "stim,t,eye,gx,gy", rows), flags


FIXATION_WRITERS = [
    *(pupil_core, pupil_core_old, neon_marker_mapper, neon_player, neon_reference_image, neon_gaze),
    *(tobii_pro_lab, tobii_pro_lab_old, tobii_studio, tobii_snapshots),
    *(
        eyelink_imgload,
        eyelink_variables,
        eyelink_data_viewer,
        gazepoint,
        gazepoint_all_gaze,
        smi_events,
        smi_statistics,
    ),
    *(bids, reflacx, egd_cxr, egd_cxr_with_padding, own_table),
    *(tobii_studio_2, imotions_old, imotions, psychopy_iohub),
]
SAMPLE_WRITERS = [pupil_core_samples, eyelink_samples, own_samples, tobii_sdk, jspsych, jspsych_json]
