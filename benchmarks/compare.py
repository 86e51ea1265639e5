"""Times mo_rnn and ovc, or legacy mo, side by side: the conversion, and the IR that each writes.

Each cell is "mo_rnn / peer" and the ratio, which is above 1 where mo_rnn is better. An IR counts only if it is right.
Both commands must be on the PATH. It runs on Linux and macOS.
"""

import argparse
import fnmatch
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1")  # the peers report usage otherwise

COLUMNS = ("convert_s", "peak_mb", "load_s", "infer_ms", "infer_run1_ms")
TIME_IRS = [sys.executable, str(Path(__file__).with_name("time_irs.py"))]


def commands(case, peer, our_xml, peer_xml):
    spec = json.loads((case / "case.json").read_text(encoding="utf-8"))
    model = case / spec["model"]
    shapes = [f"{name}[{','.join(map(str, dims))}]" for name, dims in (spec.get("input_shapes") or {}).items()]
    inputs = ["--input", ",".join(shapes)] if shapes else []

    def like_mo(xml, model_flag="--input_model"):
        return [model_flag, model, "--output_dir", xml.parent, "--model_name", xml.stem]

    if peer == "ovc":
        peer_flags = [model, "--output_model", peer_xml]
    else:
        peer_flags = like_mo(peer_xml, "--saved_model_dir" if model.is_dir() else "--input_model")
    return ["mo_rnn", *like_mo(our_xml), *inputs], [peer, *peer_flags, "--compress_to_fp16=False", *inputs]


def convert(command):
    """The wall time and the peak resident memory of one whole process; None if it fails."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return None if status else {"convert_s": time.perf_counter() - start, "peak_mb": peak_mb}


def measure(case, args):
    """Our figures and the peer's. A side that gives no right IR has none."""
    with tempfile.TemporaryDirectory() as scratch:
        xmls = [Path(scratch, "ours.xml"), Path(scratch, "peer.xml")]
        rounds = [[convert(command) for command in commands(case, args.peer, *xmls)] for _ in range(args.repeats)]
        figures = {}
        for xml, runs in zip(xmls, zip(*rounds)):
            if all(runs) and not subprocess.run([*TIME_IRS, case, xml, "--check"], capture_output=True).returncode:
                figures[xml] = {column: statistics.median(run[column] for run in runs) for column in runs[0]}
        if figures:
            flags = [f"--threads={args.threads}", f"--precision={args.precision}"]
            flags += ["--fixed-shapes"] * args.fixed_shapes
            printed = subprocess.check_output([*TIME_IRS, case, *figures, *flags])
            for side, timings in zip(figures.values(), json.loads(printed)):
                side.update(timings)
        return [figures.get(xml, {}) for xml in xmls]


def ratio(ours, peer, column):
    return peer[column] / ours[column] if column in ours and column in peer else None


def cell(ours, peer, column):
    sides = " / ".join(f"{float(f'{side[column]:.3g}'):g}" if column in side else "-" for side in (ours, peer))
    gain = ratio(ours, peer, column)
    return f"{sides} ({gain:.2f}x)" if gain else sides


def totals(results):
    """Rows over the cases that both sides get right."""
    ratios = [[gain for sides in results if (gain := ratio(*sides, column))] for column in COLUMNS]
    for title, total in (("geometric mean", statistics.geometric_mean), ("worst", min)):
        yield [title, *(f"{total(gains):.2f}x" if gains else "-" for gains in ratios)]
    yield ["cases compared", *(str(len(gains)) for gains in ratios)]


def show(row, markdown):
    print(f"| {' | '.join(row)} |" if markdown else "".join(text.ljust(27) for text in row).rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, help="the folder that make_cases.sh filled")
    parser.add_argument("patterns", nargs="*", default=["*"], help="case names, with * and ?")
    parser.add_argument("--peer", choices=["ovc", "mo"], default="ovc")
    parser.add_argument("--repeats", type=int, default=3, help="conversions a side; the median counts")
    parser.add_argument("--threads", type=int, default=1, help="for inference")
    parser.add_argument("--precision", choices=["f32", "default"], default="f32", help="of the timed inference")
    parser.add_argument("--fixed-shapes", action="store_true", help="reshape each IR to the timed inputs")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    args = parser.parse_args()

    folders = sorted(spec.parent for spec in args.cases.glob("*/case.json"))
    cases = [case for case in folders if any(fnmatch.fnmatch(case.name, pattern) for pattern in args.patterns)]
    if not cases:
        parser.error(f"no case in {args.cases} matches")
    show(["case", *COLUMNS], args.markdown)
    if args.markdown:
        show(["---"] * (1 + len(COLUMNS)), args.markdown)
    results = []
    for case in cases:
        results.append(measure(case, args))
        show([case.name, *(cell(*results[-1], column) for column in COLUMNS)], args.markdown)
    for row in totals(results):
        show(row, args.markdown)


if __name__ == "__main__":
    main()
