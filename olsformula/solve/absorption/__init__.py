"""Least squares on factors whose levels never become columns.

Factor f has a few terms for each level: an intercept, some slopes, or both. D_f is the matrix of all of them, with a
row for each row of the data. The effects a of a column x solve D'WD a = D'Wx, where D = [D_1 ... D_k].

`sums` counts both sides in one pass. D_f'WD_f has a small block for each level, and `whitening` turns those into
identities. With the largest factor first, the equations then read

    [ I   C ] [a_1]   [b_1]
    [ C'  B ] [a_2] = [b_2],   so that   (B - C'C) a_2 = b_2 - C'b_1   and   a_1 = b_1 - C a_2.

`equations` holds the remainder S = B - C'C, and `iteration` solves it. S is singular, and any solution gives the same
fit. An error e in the effects moves a column by De, which is orthogonal to what the factors leave of any other. So
the coefficients of a regression on swept columns are wrong only by the square of that error.
"""
