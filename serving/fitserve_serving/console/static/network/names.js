// What the diagram and the arithmetic call things. Column 0 is the input, and column `layers` the output.

const SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉";

export function neuronName(column, index, layers) {
  const letter = column === 0 ? "x" : column === layers ? "y" : "abcde"[column - 1];
  return letter + String(index + 1).replace(/\d/g, (digit) => SUBSCRIPTS[digit]);
}

export const columnName = (column, layers) =>
  column === 0 ? "Input" : column === layers ? "Output" : `Layer ${column}`;
