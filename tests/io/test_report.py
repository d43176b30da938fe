import csv

import pandas as pd

from gccm_xr.io.report import write_csv


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    names = ["=1+1", "@a", "-b", "+c", 'é, "d"']
    table = pd.DataFrame({"=name": names, "rho": -0.25}, pd.Index(names, name="link"))
    write_csv(table, tmp_path / "table.csv")
    with open(tmp_path / "table.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["link", "'=name", "rho"]
    assert rows == [[name, name, "-0.25"] for name in ("'=1+1", "'@a", "'-b", "'+c", 'é, "d"')]
