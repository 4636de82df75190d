"""An election in memory. The log takes appends only from the last winner, and a loser may be slow to find out."""

import asyncio

from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.views import NodeView


class Post:
    """The leader's post, which all nodes share."""

    def __init__(self, faults, log):
        self.faults, self.log = faults, log
        self.holder = self.last_holder = None
        self.candidates = []
        log.on_append = self.announce

    def vacate(self):
        self.holder = None
        self.announce()

    def announce(self):
        for candidate in self.candidates:
            asyncio.get_running_loop().call_later(self.faults.random.choice((0, 0, 0.5)), candidate.on_news)

    def cut_off_the_leader(self):
        if (leader := self.holder) is not None:
            self.vacate()
            asyncio.get_running_loop().call_later(self.faults.random.choice((0, 1, 30)), leader.find_out)


class Candidate:
    """The election and the log, as one life of one node sees them."""

    def __init__(self, post, node):
        self.leads = False
        self.may_have_lost_commits = False
        self.on_news = lambda: None
        self.head, self.read = post.log.head, post.log.read
        self._post, self._node = post, node
        post.candidates.append(self)

    @property
    def nodes(self):
        return [NodeView(each._node, "host", leads=each is self._post.holder) for each in self._post.candidates]

    async def campaign(self, *, oust=False):
        post = self._post
        await asyncio.sleep(post.faults.random.choice((0, 0.2)))
        if post.holder is None or oust:
            post.faults.seen["a takeover"] += post.last_holder not in (None, self._node)
            post.holder, post.last_holder, self.leads = self, self._node, True
        return self.leads

    async def append(self, commit):
        await self._post.log.append(commit, self._check_fence)

    def step_down(self):
        self.leads = False
        if self._post.holder is self:
            self._post.vacate()

    def find_out(self):
        self.leads = self._post.holder is self
        self.on_news()

    def leave(self):
        self._post.candidates.remove(self)
        self.step_down()

    def _check_fence(self):
        if self._post.holder is not self:
            self._post.faults.seen["an append by a replaced leader"] += 1
            raise Unavailable("another node leads")
