/** Rounds from top to bottom, each in three columns. Across, units are per cent; down, pixels. */

import { cardsIn, type Card, type Round } from "./research";

export interface Placed {
  card: Card;
  left: number;
  width: number;
  top: number;
  height: number;
}

export interface Link {
  from: string;
  to: string;
  path: string;
  isFaint: boolean;
  top: number;
  bottom: number;
}

export const COLUMNS = {
  query: { left: 4, width: 24 },
  source: { left: 33, width: 27 },
  finding: { left: 65, width: 31 },
  decision: { left: 4, width: 92 },
};
const HEIGHT = 56;
const STEP = HEIGHT + 8;
const BREAK = 14;
const CORNER = { x: 1.5, y: 12 };

const middle = ({ top, height }: Placed) => top + height / 2;
const right = ({ left, width }: Placed) => left + width;

export function laidOut(rounds: Round[]) {
  const places = new Map<Card, Placed>();
  const links: Link[] = [];
  let end = 0;

  /** Each card is level with the one that it belongs beside, if there is room. */
  function stack(cards: Card[], top: number, beside: (card: Card) => Card | undefined) {
    const wishes = cards.map((card) => {
      const other = beside(card);
      return { card, wish: (other && places.get(other)?.top) ?? top };
    });
    let free = top;
    for (const { card, wish } of wishes.sort((a, b) => a.wish - b.wish)) {
      const placed = { card, ...COLUMNS[card.kind], top: Math.max(free, wish), height: HEIGHT };
      places.set(card, placed);
      free = placed.top + STEP;
    }
    end = Math.max(end, free);
  }

  function link(from: Card | undefined, to: Card | undefined, way: (from: Placed, to: Placed) => string) {
    const [start, finish] = [from && places.get(from), to && places.get(to)];
    if (!start || !finish) return;
    const [top, bottom] = [Math.min(start.top, finish.top), Math.max(start.top, finish.top) + HEIGHT];
    links.push({
      from: start.card.id,
      to: finish.card.id,
      path: way(start, finish),
      isFaint: !!finish.card.aside,
      top,
      bottom,
    });
  }

  rounds.forEach(({ queries, sources, findings, decision }, at) => {
    const top = end;
    const rank = ({ from: [query] }: Card) => (query ? queries.indexOf(query) : queries.length);
    const ordered = sources.toSorted((a, b) => rank(a) - rank(b));
    stack(ordered, top, () => undefined);
    stack(queries, top, (query) => ordered.find(({ from }) => from[0] === query));
    stack(findings, top, ({ from }) => from[0]);
    if (decision) stack([decision], end === top ? top : end + BREAK, () => undefined);
    end += BREAK;

    for (const card of [...sources, ...findings]) for (const from of card.from) link(from, card, across);
    for (const finding of findings) link(finding, decision, (a, b) => down(right(a), 1, a, b));
    for (const query of queries) link(rounds[at - 1]?.decision, query, (a, b) => down(a.left, -1, a, b));
  });
  // Column by column, which is the order of the Tab key.
  const cards = rounds.flatMap(cardsIn).flatMap((card) => places.get(card) ?? []);
  return { cards, links, height: end };
}

function across(from: Placed, to: Placed) {
  const half = (right(from) + to.left) / 2;
  return `M${right(from)},${middle(from)} C${half},${middle(from)} ${half},${middle(to)} ${to.left},${middle(to)}`;
}

/** Out of one card's side, down the margin, and into the same side of another. */
function down(edge: number, side: 1 | -1, from: Placed, to: Placed) {
  const [turn, lane] = [edge + side, edge + side * (1 + CORNER.x)];
  const [start, end] = [middle(from), middle(to)];
  return (
    `M${edge},${start} H${turn} Q${lane},${start} ${lane},${start + CORNER.y} ` +
    `V${end - CORNER.y} Q${lane},${end} ${turn},${end} H${edge}`
  );
}
