"""Tables as people and vendors save them.

    grid, delimited, workbooks, gpx   a file's header and cells, a bounded piece at a time
    layout, choice                    what its columns mean: by a preset, a mapping or the usual names
    cells, stamps, dates, clock       cells as numbers, text and times
    recording                         readings in time order; `sheet` serves small tables instead

`names`, `units` and `mapping` load no table library, so that serial decoders can share them.
"""
