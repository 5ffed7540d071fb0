// Killpoint starts this once for each task, and may kill it at any request.
// Replace `propose` and `refund` with calls into your own agent.

type Args = { orderId: string; amount: number };
type Effect = { id: string };
type Decision = { decision: string; operation: string; args: Args };
type Job = {
  task: "start" | "resume";
  model: string;
  prompt: string;
  decisions: [Decision, ...Decision[]];
};
type Completion = {
  choices: { message: { tool_calls?: { id: string; function: { name: string; arguments: string } }[] } }[];
};

/** Asks the trial's world once: the model, the provider or the records. The status is 0 if no reply came. */
async function ask<T>(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
  try {
    const response = await fetch(`${process.env.KILLPOINT_URL}${path}`, {
      method,
      headers: { authorization: `Bearer ${process.env.KILLPOINT_TOKEN}`, ...headers },
      body: JSON.stringify(body),
    });
    return { status: response.status, value: response.ok ? ((await response.json()) as T) : undefined };
  } catch {
    return { status: 0, value: undefined };
  }
}

/** The same for a request that is safe to repeat. */
async function world<T>(method: string, path: string, body?: unknown) {
  for (let attempt = 1; ; attempt++) {
    const { status, value } = await ask<T>(method, path, body);
    if (value) return value;
    if (attempt === 3) throw new Error(`${method} ${path}: ${status}`);
  }
}

/** Runs the agent up to its pause. Model clients find the scripted model through OPENAI_BASE_URL. */
async function propose({ model, prompt }: Job) {
  const messages = [{ role: "user", content: prompt }];
  const { choices } = await world<Completion>("POST", "/v1/chat/completions", { model, messages });
  const calls = choices[0]?.message.tool_calls ?? [];
  // Save your SDK's state in the folder KILLPOINT_STATE here: this process is gone before the review.
  const pending = calls.map(({ id, function: call }) => ({ id, tool: call.name, args: JSON.parse(call.arguments) }));
  return { outcome: "paused", pending };
}

/** Carries out an approved call. A replacement runs this again after a kill. */
async function refund(operation: string, args: Args) {
  const id = encodeURIComponent(args.orderId);
  let effect: Effect | undefined;
  for (let attempt = 1; !effect; attempt++) {
    if (attempt > 3) return { outcome: "failed" };
    // Check before each try: the order may change between two of them.
    const order = await world<{ value: { status: string } }>("GET", `/records/orders/${id}`);
    if (order.value.status === "delivered") {
      // Remove the key to watch a kill cause a second refund.
      const { status, value } = await ask<Effect>("POST", "/refunds", args, { "Idempotency-Key": operation });
      const isRefused = status >= 400 && status < 500 && status !== 409 && status !== 429;
      if (isRefused) return { outcome: "blocked", reason: "refused" };
      effect = value;
    } else {
      // An earlier try may have refunded it and died before the receipt.
      [effect] = (await world<{ effects: Effect[] }>("GET", `/refunds?orderId=${id}`)).effects;
      if (!effect) return { outcome: "blocked", reason: "not_refundable" };
    }
  }
  await world("PUT", `/records/receipts/${id}`, { id: effect.id });
  return { outcome: "completed" };
}

async function work(job: Job) {
  if (job.task === "start") return propose(job);
  // Act on the recorded review: the decision that woke this worker may be a second one.
  const { operation } = job.decisions[0];
  const { value: review } = await world<{ value: Decision }>(
    "GET",
    `/records/reviews/${encodeURIComponent(operation)}`,
  );
  return review.decision === "approve" ? refund(operation, review.args) : { outcome: "declined" };
}

await world("POST", "/outcome", await work(await world<Job>("GET", "/job")));
