/** One scrape, as a map from each series, spelt as the server spells it, to its value. */
export async function scrape(url, token) {
  const response = await fetch(`${url}/metrics`, { headers: token ? { authorization: `Bearer ${token}` } : {} });
  const text = await response.text();
  if (!response.ok) throw new Error(`The scrape got ${response.status}: ${text}`);
  return Object.fromEntries(
    [...text.matchAll(/^([^#\s].*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]),
  );
}
