"""Tables as people and vendors save them.

    grid        finds the header and gives the cells, a bounded piece at a time
    layout      decides, by a preset, a mapping or the usual names, what the columns mean
    recording   turns them into readings in time order; `sheet` serves small tables instead

`names`, `units` and `mapping` load no table library, so that serial decoders can share them.
"""
