"""Others' results as `algo,env,seed,score` and optionally `steps`, as pandas or a spreadsheet saves them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

from rlbench_cli.errors import UsageError
from rlbench_cli.report.result import METRICS, Result

COLUMNS = ("algo", "env", "seed", "score")
MAX_BYTES = 100_000_000
NO_SCORE = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-", "inf", "-inf"}
WITH_POINT = re.compile(r"[-+]?(?=\.?\d)([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?")
SWAP = str.maketrans(".,", ",.")


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} passes the limit of {MAX_BYTES // 10**6} MB.")
        found = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if found is None or "\0" in str(found):
        raise UsageError(f"{path} is not text. Save it as CSV.")
    return str(found)


def read_score_file(path: Path) -> list[Result]:
    if not (rows := dict(_rows(path))):
        raise UsageError(f"{path} has no scores under its header.")
    results = []
    for (line, row), score in zip(rows.items(), _scores(path, rows), strict=True):
        for name in ("algo", "env", "seed"):
            if not row[name]:
                raise UsageError(f"{path}, line {line}: {name} is empty.")
        seed, steps = _whole(row["seed"]), _whole(row.get("steps", ""))
        if steps is None and row.get("steps", "").lower() not in NO_SCORE:
            raise UsageError(f"{path}, line {line}: steps is {row['steps']!r}, not a whole number.")
        names = row["env"], row["algo"], row["algo"], row["seed"] if seed is None else seed, steps
        results.append(Result(*names, dict.fromkeys(METRICS, score), "failed" if score is None else None, "score file"))
    return results


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """By line number. The header is the first line that names the columns, and it shows the separator."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    try:
        start, separator, header = _header(path, lines)
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=False)
        for fields in reader:
            cells, line = [field.strip() for field in fields], start + reader.line_num
            row = dict(zip(header, cells, strict=False))
            if not any(cells) or cells[0].startswith("#") or [cell.lower() for cell in cells] == header:
                continue
            if any(cells[len(header) :]) or not row.keys() >= set(COLUMNS):
                raise UsageError(f"{path}, line {line}: {len(cells)} field(s), under a header of {len(header)}.")
            yield line, row
    except csv.Error as error:
        raise UsageError(f"{path} is not valid CSV: {error}.") from None


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:100], 1):
        for separator in ",;\t|":
            names = [
                name.strip().lower() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            if set(names) >= set(COLUMNS):
                if repeated := [name for name in (*COLUMNS, "steps") if names.count(name) > 1]:
                    raise UsageError(f"{path}, line {number}: there are two columns named {repeated[0]}.")
                return number, separator, names
    raise UsageError(f"{path} has no header with the columns {', '.join(COLUMNS)}.")


def _scores(path: Path, rows: dict[int, dict[str, str]]) -> list[float | None]:
    """The column as a whole shows whether a comma marks decimals or thousands."""
    texts = {line: _bare(row["score"]) for line, row in rows.items() if row["score"].lower() not in NO_SCORE}
    not_point = [line for line, text in texts.items() if not WITH_POINT.fullmatch(text)]
    not_comma = [line for line, text in texts.items() if not WITH_POINT.fullmatch(text.translate(SWAP))]
    if not_point and not_comma:
        line = min(set(not_point) & set(not_comma), default=not_point[0])
        raise UsageError(f"{path}, line {line}: the score {rows[line]['score']!r} is not a number like the others.")
    if not (not_point or not_comma) and (lines := [line for line, text in texts.items() if "," in text]):
        raise UsageError(
            f"{path}, line {lines[0]}: the comma in {texts[lines[0]]} may mark decimals or thousands. "
            "Write scores with a decimal point and no separators."
        )
    scores = {
        line: float((text.translate(SWAP) if not_point else text).replace(",", "")) for line, text in texts.items()
    }
    return [scores[line] if math.isfinite(scores.get(line, math.nan)) else None for line in rows]


def _whole(text: str) -> int | None:
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text := _bare(text)):
        return int(re.sub("[.,]", "", text))
    number = float(text) if WITH_POINT.fullmatch(text := text.replace(",", ".")) else math.nan
    return int(number) if number.is_integer() and number >= 0 else None


def _bare(number: str) -> str:
    return re.sub(r"[\s'’_]", "", number).replace("−", "-")
