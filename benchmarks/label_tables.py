"""Times the reading of a table of labels, where the same file names repeat in every folder."""

import tempfile
import time
from pathlib import Path

from lit_alt.data.custom.layouts import list_data
from lit_alt.data.custom.listing import Choices

FILES_A_FOLDER = 10
REPEATS = 3


def write(root: Path, count: int) -> None:
    """Write the table and empty image files: listing them does not open them."""
    rows = ["file,label,patient_id"]
    for number in range(count):
        folder, name = divmod(number, FILES_A_FOLDER)
        (root / f"c{folder}").mkdir(exist_ok=True)
        (root / f"c{folder}/{name}.png").touch()
        rows.append(f"c{folder}/{name}.png,c{folder},{number // 2}")
    (root / "labels.csv").write_text("\n".join(rows))


def seconds(root: Path, choices: Choices) -> float:
    """The least CPU time of a few readings."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        list_data(root, choices)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    sources = {"The table": Choices(label_column="label"), "Folders that agree": Choices()}
    with tempfile.TemporaryDirectory() as few, tempfile.TemporaryDirectory() as many:
        write(Path(few), 1500)
        write(Path(many), 15_000)
        print("| Labels from | 1,500 rows | 15,000 rows | Ratio |\n|---|---|---|---|")
        for source, choices in sources.items():
            short, long = seconds(Path(few), choices), seconds(Path(many), choices)
            print(f"| {source} | {short:.2f} s | {long:.2f} s | {long / short:.1f} |")
    print("The target is a ratio of at most 12.")


if __name__ == "__main__":
    main()
