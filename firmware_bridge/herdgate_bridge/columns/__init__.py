"""What columns and cells mean: one vocabulary for tables and text lines, which loads no table library.

    names, units, mapping    what a header says
    fix_marks                the columns that mark a position as bad
    hemispheres              the columns that give a position its sign
    hidden_herd              the signs that an unread column names animals
    words, numbers           cells of text and of numbers, and the words for "unknown"
    dates, times, zones      cells that say when
    spacing                  how long intervals are, where no column says

There are two readers over it, because they owe different things. A file is refused at its first bad cell, and
may be read to its end before anything is decided. A live link skips a bad line, and cannot look ahead.
"""
