"""Faults in a seeded order, under load, and then the calm in which the product has to catch up."""

import random
import time
from collections import Counter
from contextlib import suppress

import psycopg

from tests.faults.checks import gather, unsettled
from tests.faults.fleet import Fleet, kill
from tests.faults.stand_ins import ReplyingModel, SlowRelay
from tests.faults.traffic import Letter, Traffic, offer
from tests.support.servers.model_server import Answer, Fault
from tests.support.servers.relay import DROP, STALL

OWNERS = 4
_MEAN_PAUSE_SECONDS = 0.6
_START_SECONDS = 90
# A paused model is called seldom, so faults that waited for a call would pile up into an endless outage.
_MODEL_FAULT_SECONDS = 2
# Longer than a run's lease, a dead probe of the model, the watchdog of a send, and three retries of a reply.
_SETTLE_SECONDS = 240
_OTHER_CLIENTS = "backend_type = 'client backend' AND pid <> pg_backend_pid()"


def fleet_for_storm(folder, seed):
    return Fleet(folder, model=ReplyingModel(seed, 0.5), relay=SlowRelay(seed, 0.2), model_timeout=4)


class Storm:
    """The seed fixes the faults, their order and their pauses. What each one hits depends on timing."""

    def __init__(self, fleet, seed):
        self.fleet, self.seed = fleet, seed
        self.dealt = Counter()
        self.deaths = []
        self._dice, self._model_well_at = random.Random(seed), 0.0

    def run(self, kills):
        """Gives the evidence for the checks."""
        fleet = self.fleet
        desks = [fleet.new_desk() for _ in range(OWNERS)]
        with Traffic(fleet.servers, desks, self.seed) as traffic:
            for fault in self._plan(kills):
                self._pass(self._dice.uniform(0, 2 * _MEAN_PAUSE_SECONDS))
                fault()
                self.dealt[fault.__name__.replace("_", " ")] += 1
            self._calm()
        last_letters = [Letter(desks[0]) for _ in fleet.servers]
        for server, letter in zip(fleet.servers, last_letters, strict=True):
            (traffic.acknowledged if offer(server, letter) == 250 else traffic.given_up).append(letter)
        began = time.monotonic()
        while time.monotonic() - began < _SETTLE_SECONDS and self._unsettled():
            self._pass(0.5)
        self.settled_in = time.monotonic() - began
        return gather(fleet, desks, traffic, self.deaths)

    def _plan(self, kills):
        """Dealt from shuffled decks, so that even a short storm has every kind."""
        killers = [self.kill_server, self.kill_worker] * 2
        killers += [self.kill_postgres, self.kill_postmaster_alone, self.kill_one_postgres_process]
        others = [self.drop_connections, self.drop_transactions, self.stall_model, self.stall_relay]
        plan = []
        while (left := kills - sum(fault in killers for fault in plan)) > 0:
            deck = self._dice.sample(killers, min(left, len(killers))) + others
            plan += self._dice.sample(deck, len(deck))
        return plan

    def kill_server(self):
        self._wait_for(self.fleet.servers)  # so that the other one keeps the load coming
        self._kill_one_of(self.fleet.servers)

    def kill_worker(self):
        self._kill_one_of(self.fleet.workers)

    def kill_postgres(self):
        kill(self.fleet.postgres_processes())

    def kill_postmaster_alone(self):
        kill(self.fleet.postgres_processes()[:1])

    def kill_one_postgres_process(self):
        children = self.fleet.postgres_processes()[1:]
        # The youngest is the backend of our own look, and has gone by now.
        kill([children[int(self._dice.random() * (len(children) - 1))]])

    def drop_connections(self):
        self._terminate("true", 0)

    def drop_transactions(self):
        """For a while, every transaction that is seen open."""
        self._terminate("xact_start IS NOT NULL", 0.5)

    def stall_model(self):
        stalls = [Answer(fault=Fault.SILENCE), Answer("One", fault=Fault.STALL, after_output=True)]
        self._model_well_at = time.monotonic() + _MODEL_FAULT_SECONDS
        self.fleet.model.faults += [*stalls, Answer(fault=Fault.CUT), Answer("Busy", status=503)]

    def stall_relay(self):
        self.fleet.relay.faults += [STALL, DROP]
        self.fleet.relay.recipient_faults.append(STALL)

    def _kill_one_of(self, members):
        """Once it is at work. Otherwise, on a busy machine, none would live long enough to lose anything."""
        first = self._dice.randrange(len(members))
        victim = max(members[first:] + members[:first], key=lambda member: member.got_ready)
        self._wait_for([victim])
        victim.kill()
        victim.launch()

    def _terminate(self, condition, seconds):
        query = (
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {_OTHER_CLIENTS} AND {condition}"
        )
        with suppress(psycopg.OperationalError), self.fleet.connect() as connection:
            until = time.monotonic() + seconds
            connection.execute(query)
            while time.monotonic() < until:
                time.sleep(0.005)
                connection.execute(query)

    def _pass(self, seconds):
        time.sleep(seconds)
        if time.monotonic() > self._model_well_at:
            self.fleet.model.faults.clear()
        self._restart_the_dead()

    def _restart_the_dead(self):
        """As a service manager would. A start may fail for want of the database; a ready process may not."""
        for member in self.fleet.members:
            if not member.alive:
                if member.got_ready or "Traceback" in member.output:
                    self.deaths.append(f"{member.log.name} ended with {member.process.returncode}")
                member.launch()

    def _wait_for(self, members):
        until = time.monotonic() + _START_SECONDS
        while late := [member for member in members if not (member.alive and member.got_ready)]:
            assert time.monotonic() < until, f"{late[0].name} does not start:\n{late[0].output}"
            self._pass(0.1)

    def _calm(self):
        fleet = self.fleet
        self._wait_for(fleet.members)
        for faults in (fleet.model.faults, fleet.relay.faults, fleet.relay.recipient_faults):
            faults.clear()

    def _unsettled(self):
        with self.fleet.connect() as connection:
            return unsettled(connection)
