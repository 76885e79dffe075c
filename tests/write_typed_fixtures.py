"""Writes one made-up table in each typed format, with pyreadstat and pyarrow, and its CSV twin.

python tests/write_typed_fixtures.py tests/fixtures/typed
"""

import datetime
import decimal
import os
import sys
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import xlwt

VARIABLE_LABELS: dict[str, Any] = {
    "age": "Age in years",
    "smoker": "Tobacco use",
    "outcome": "Readmitted",
}
VALUE_LABELS: dict[str, Any] = {
    "smoker": {1: "never", 2: "former", 3: "current"},
    "pain": {1: "faint", 2: "nagging", 3: "dreadful"},
    "outcome": {0: "no", 1: "yes"},
}


def build_frames() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with codes, and with labels."""
    rng = np.random.default_rng(3)
    row_count = 90
    days, minutes = rng.integers(0, 9000, row_count), rng.integers(0, 1440, row_count)
    coded = pd.DataFrame(
        {
            "age": rng.integers(20, 90, row_count).astype(float),
            "dose": rng.integers(1, 99, row_count) / 10,
            "smoker": rng.integers(1, 4, row_count).astype(float),
            "pain": rng.integers(1, 4, row_count).astype(float),
            "visit": [datetime.date(1955, 1, 1) + datetime.timedelta(int(day)) for day in days],
            "arrival": [datetime.time(*divmod(int(minute), 60)) for minute in minutes],
            "site": rng.choice(["Zürich", "Lyon", ""], row_count),
        }
    )
    coded["sampled"] = pd.to_datetime(coded["visit"]) + pd.Timedelta(days=400, hours=23.5)
    risk = coded["age"] / 30 + coded["dose"] / 4 + coded["smoker"] + days / 3000
    coded["outcome"] = (risk > risk.median()).astype(float)
    coded.loc[[4, 11, 30], "age"] = np.nan
    coded.loc[[7, 12], "smoker"] = np.nan
    labelled = coded.assign(**{name: coded[name].map(v) for name, v in VALUE_LABELS.items()})
    return coded, labelled


def write_spss(coded: pd.DataFrame) -> None:
    frame = coded.fillna({"age": -9, "smoker": 9}).replace({"site": {"": "XX"}})
    options: dict[str, Any] = {
        "column_labels": VARIABLE_LABELS,
        "variable_value_labels": VALUE_LABELS | {"smoker": VALUE_LABELS["smoker"] | {9: "refused"}},
        "missing_ranges": {"age": [{"lo": -99, "hi": -1}], "smoker": [9], "site": ["XX"]},
        "variable_measure": {"pain": "ordinal"},
    }
    pyreadstat.write_sav(frame, "t.sav", row_compress=True, **options)
    pyreadstat.write_sav(frame, "t.zsav", compress=True, **options)


def write_stata(coded: pd.DataFrame) -> None:
    frame = coded.astype({"age": object})
    frame.loc[4, "age"] = "a"
    options: dict[str, Any] = {
        "column_labels": VARIABLE_LABELS,
        "variable_value_labels": VALUE_LABELS,
    }
    pyreadstat.write_dta(frame, "t.dta", missing_user_values={"age": ["a"]}, **options)
    pyreadstat.write_dta(coded, "t117.dta", version=13, **options)
    frame = coded.astype({"arrival": str, "visit": "datetime64[ns]"})
    for name, version, long_strings in [("t114.dta", 114, {}), ("strl.dta", 118, ["site"])]:
        frame.astype({"dose": "float32"}).to_stata(
            name,
            write_index=False,
            version=version,
            convert_dates={"visit": "td", "sampled": "tc"},
            variable_labels=VARIABLE_LABELS,
            value_labels=VALUE_LABELS,
            **({"convert_strl": long_strings} if long_strings else {}),
        )
    partly_labelled = pd.DataFrame(
        {
            "income": coded["age"].fillna(999),
            "mood": np.arange(len(coded)) * 3 % 5 + 1.0,
            "month": np.arange(len(coded)) * 7 % 24 + 719.0,
            "outcome": coded["outcome"],
        }
    )
    pyreadstat.write_dta(
        partly_labelled,
        "partial.dta",
        variable_value_labels={
            "income": {999: "refused"},
            "mood": {1: "glum", 3: "level", 5: "elated"},
            "outcome": VALUE_LABELS["outcome"],
        },
        variable_format={"month": "%tm"},
    )


def write_parquet(labelled: pd.DataFrame) -> None:
    frame = labelled.astype({"age": "Int16", "dose": "float32", "smoker": "category"})
    frame["pain"] = pd.Categorical(frame["pain"], VALUE_LABELS["pain"].values(), ordered=True)
    frame["sampled"] = frame["sampled"].dt.tz_localize("-05:00")
    table = pa.Table.from_pandas(frame, preserve_index=False)
    fields = [
        field.with_metadata({"description": VARIABLE_LABELS.get(field.name, "")})
        for field in table.schema
    ]
    pq.write_table(table.cast(pa.schema(fields)), "t.parquet", row_group_size=40)
    unusual = {
        "key": [2**60 + 1, 2**60 + 2],
        "tags": [["a"], []],
        "price": [decimal.Decimal("1.50"), None],
        "outcome": [True, False],
    }
    pq.write_table(pa.table(unusual), "unusual.parquet", compression="zstd")
    repeated = pa.DictionaryArray.from_arrays(np.zeros(400, "int8"), ["x" * 1_000_000])
    pq.write_table(
        pa.table({"outcome": repeated}), "expanding.parquet", compression="zstd", store_schema=False
    )


def write_percent_workbook() -> None:
    """The second sheet has a built-in and a custom percent format, and a percent sign as a label."""
    book = xlwt.Workbook()
    book.add_sheet("notes").write(0, 0, "see the next sheet")
    sheet = book.add_sheet("rows")
    formats = {"a": "0%", "b": "0.0%", "c": '0"%"', "d": "General"}
    for column, (name, code) in enumerate(formats.items()):
        sheet.write(0, column, name)
        for row, value in enumerate([0.5, 0.123], 1):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    book.save("percent.xls")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    coded_frame, labelled_frame = build_frames()
    labelled_frame.to_csv("t.csv", index=False)
    write_spss(coded_frame)
    write_stata(coded_frame)
    write_parquet(labelled_frame)
    write_percent_workbook()
    pyreadstat.write_sas7bdat(labelled_frame, "t.sas7bdat", column_labels=VARIABLE_LABELS)
    pyreadstat.write_xport(labelled_frame, "t.xpt", column_labels=VARIABLE_LABELS)
