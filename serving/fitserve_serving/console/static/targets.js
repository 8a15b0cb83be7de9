// Reading what has one target or several.

/** A card, a summary or an evaluation has its first target's fields as its own, and the rest in `other_targets`. */
export const targetsOf = (whole) => [whole, ...(whole.other_targets ?? [])];

/** Whether its rows are records of named columns. An imported model's are, if it came with a table. */
export const takesColumns = ({ kind, columns }) => kind === "table" || (kind === "imported" && columns.length > 0);

const isOfOneTarget = (part) => typeof part?.lower === "number" || typeof part?.label === "string";

/**
 * A reply's prediction as a list of {target, pick}, or an empty one for raw outputs. `pick` takes the target's part of
 * a prediction or an explanation. A canary may have other targets than the card, so the reply's own form decides.
 */
export function partsOf(prediction, card) {
  if (!card.target) return [];
  if (isOfOneTarget(prediction)) return [{ target: card.target, pick: (entry) => entry }];
  if (!Object.values(prediction).some(isOfOneTarget)) return [];
  const targets = targetsOf(card).map(({ target }) => target);
  return Object.keys(prediction).map((name) => ({
    target: targets.find((each) => each.name === name) ?? { name },
    pick: (entry) => entry[name],
  }));
}
