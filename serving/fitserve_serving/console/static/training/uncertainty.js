// Writing a standard error.

import { figure } from "../format.js";

/** A standard error is itself uncertain, so it keeps two digits, as in the terminal. */
export const standardError = (value, write = figure) => write(Number(value.toPrecision(2)));
