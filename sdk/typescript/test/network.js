/** A `fetch` in which each of `faults` in turn takes the place of a successful answer. */
export const lossy = (faults) => async (url, request) => {
  const response = await fetch(url, request);
  if (!response.ok || !faults.length) return response;
  await response.arrayBuffer();
  const fault = faults.shift();
  if (fault instanceof Error) throw fault;
  return fault;
};
