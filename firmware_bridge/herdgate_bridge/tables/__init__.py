"""Tables as people and vendors save them, in the vocabulary of `columns`.

grid, header, delimited, workbooks, parquet, gpx   a file's header and cells, a bounded piece at a time
encoding                                           how its bytes become text
layout, pick_columns, hidden_herd                  which columns to read, and what they mean
cells, bursts, stamps, timezones, repeated_hour    whole columns of cells as numbers and times
columns, external_sort, spacing, recording         a recording of any size, as readings in time order
sheet                                              a small table that people keep by hand, in memory
writing                                            tables in which users' text stays text
"""
