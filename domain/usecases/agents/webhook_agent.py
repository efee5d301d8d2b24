"""An agent that runs elsewhere, and is woken with ids and a credential for one thread."""

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Agent, AgentCaller, CredentialKind
from mailward.domain.agents.callbacks import ABANDONED_AFTER, AgentWakeup, WebhookType, retry_delay, webhook
from mailward.domain.agents.model import Tool
from mailward.domain.agents.run import WEBHOOK_LEASE, Run, RunState, may_act
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.accounts.credentials import issue
from mailward.domain.usecases.agents.actions import tools_for
from mailward.domain.usecases.runs.progress import add_note, end_run, suspend
from mailward.domain.usecases.runs.scope import acting_run, scope_of
from mailward.domain.usecases.runs.subjects import Obstacle
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.callbacks import Callbacks
from mailward.ports.store import StoreReader


@frozen
class Wakeup:
    run: Run
    url: str
    secret: str
    token: str


@frozen
class WebhookAgent:
    core: Core
    callbacks: Callbacks
    public_url: str

    async def prepare(self, work: Work, agent: Agent, run: Run, state: RunState) -> Wakeup | None:
        if not (agent.webhook_url and agent.webhook_secret):
            await end_run(work, run, RunState.FAILED, Reason.WEBHOOK_FAILURE, "The agent has no webhook URL.")
            return None
        run = evolve(run, state=state, deliveries=run.deliveries + 1, lease_until=work.now + ABANDONED_AFTER)
        issued = issue(work, CredentialKind.THREAD, agent_id=agent.id, run_id=run.id, lifetime=WEBHOOK_LEASE)
        return Wakeup(work.save_run(run), agent.webhook_url, agent.webhook_secret, issued.token)

    async def deliver(self, wakeup: Wakeup) -> None:
        sent = wakeup.run
        data = AgentWakeup(
            run_id=sent.id,
            agent_id=sent.agent_id,
            conversation_id=sent.conversation_id,
            inbound_id=sent.inbound_id,
            message_id=sent.message_id,
            api_url=self.public_url,
            token=wakeup.token,
        )
        payload = webhook(WebhookType.WAKEUP, sent.created_at, data)
        result = await self.callbacks.post(wakeup.url, wakeup.secret, str(sent.id), payload)
        async with self.core.locked(sent.owner_id) as work:
            run = await work.tx.get(Run, sent.id)
            # It may have replied or finished before it answered us.
            if run is None or run.delivered or not may_act(run, work.now):
                return
            if result.ok:
                work.tx.save(evolve(run, delivered=True, lease_until=work.now + WEBHOOK_LEASE))
            elif delay := retry_delay(result, run.deliveries):
                await suspend(
                    work,
                    run,
                    Obstacle(Reason.WEBHOOK_DOWN, result.summary, work.now + delay),
                )
            else:
                await end_run(work, run, RunState.FAILED, Reason.WEBHOOK_FAILURE, result.summary)

    async def context(self, caller: AgentCaller) -> tuple[Run, tuple[Tool, ...]]:
        """The same as the hosted agent would be shown."""
        async with self.core.store.read() as reader:
            run = await self._run_of(reader, caller)
            inbox = (await scope_of(reader, caller, self.core.clock.now())).inbox if run.inbound_id else None
            return run, await tools_for(reader, inbox, run)

    async def finish(self, caller: AgentCaller, note: str) -> None:
        async with self.core.locked(caller.owner_id) as work:
            run = await self._run_of(work.tx, caller)
            add_note(work, run, note)
            await end_run(work, run, RunState.COMPLETED)

    async def _run_of(self, reader: StoreReader, caller: AgentCaller) -> Run:
        if run := await acting_run(reader, caller, self.core.clock.now()):
            return run
        raise Refusal(Code.FORBIDDEN, "This needs the token from a wakeup or a claim, not an agent's key.")
