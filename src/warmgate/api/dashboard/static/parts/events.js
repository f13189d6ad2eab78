// Reads a chat stream.

import { Refusal } from "./api.js";

export async function* chunksOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => {
      throw new Refusal("The answer broke off.");
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      const data = line.startsWith("data:") && line.slice(5).trim();
      if (data && data !== "[DONE]") yield parsed(data);
    }
  }
}

function parsed(data) {
  let chunk;
  try {
    chunk = JSON.parse(data);
  } catch {
    throw new Refusal("The answer has an event that is not JSON.");
  }
  if (chunk.error) throw new Refusal(chunk.error.message ?? "The answer broke off.");
  return chunk;
}
