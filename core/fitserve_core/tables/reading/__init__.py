"""Reading tables as people save them.

`files` opens a `Source` in any format, and `chunks` finds the table in it and streams its columns. `numbers`, `dates`
and `clock` parse single cells, `column` applies such a rule to a whole column, and `locale` decides between readings.
"""
