"""A table as a careful pandas user reads it: typed, in UTC, sorted by time and animal, without repeats."""

import sys

import pandas as pd


def imu(path):
    types = {"animal": "category"} | dict.fromkeys(["ax", "ay", "az", "gx", "gy", "gz"], "float32")
    table = pd.read_csv(path, dtype=types)
    table["time"] = pd.to_datetime(table["time"], format="ISO8601", utc=True)
    return table


def lotek(path):
    table = pd.read_csv(path, skiprows=4)
    table["time"] = pd.to_datetime(table.pop("GMT Time"), format="%m/%d/%Y %I:%M:%S %p", utc=True)
    return table.assign(animal=0, activity=table["X"] + table["Y"])


layout, *paths = sys.argv[1:]
tables = map({"imu": imu, "lotek": lotek}[layout], paths)
print(sum(len(table.drop_duplicates(["time", "animal"]).sort_values(["time", "animal"])) for table in tables))
