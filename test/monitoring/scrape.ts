import request from "supertest";

export function getMetrics(origin: string, key?: string) {
  return request(origin)
    .get("/metrics")
    .set(key ? { authorization: `Bearer ${key}` } : {});
}

/** Values by series, without the gateway's prefix and the labels' quotes: `pool_used{pool=maxCalls}`. */
export async function scrape(origin: string, key?: string): Promise<Record<string, number>> {
  const { text } = await getMetrics(origin, key);
  const samples = [...text.matchAll(/^(?:manifold_)?([a-z].*) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, series, value]) => [series!.replaceAll('"', ""), Number(value)]));
}
