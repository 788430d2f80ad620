export function quantile(values: readonly number[], fraction: number): number {
  const sorted = Float64Array.from(values).sort();
  const position = (sorted.length - 1) * fraction;
  const [below = NaN, above = below] = sorted.subarray(Math.floor(position));
  return below + (above - below) * (position % 1);
}
