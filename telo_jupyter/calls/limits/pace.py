"""The pace that a service's refusals teach us. It is told the time, and never waits."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

#: Requests go this much slower than a limit, since they do not arrive evenly.
MARGIN = 0.97
#: After a rest, so many go at once. The rest follow quickly, unless refusals come back.
_FIRST_BURST = 12
_FIRST_GAP, _GAP_SHRINKS = 0.05, 0.7
#: A rate is measured over at least so many accepted requests, and at most so many seconds.
_FEWEST, _MEMORY_SECONDS = 5, 60.0
#: How long a measured rate takes to double while nothing is refused. It rises slowly at first.
_FIRST_PATIENCE, _MAX_PATIENCE = 45.0, 360.0
#: The hold after a refusal that names none: at least this, or a share of the time refused so far.
_SHORTEST_HOLD, _HOLD_SHARE = 0.2, 0.15
_REST_SECONDS = 5.0
#: A refusal is a lone one if there was no other among so many requests.
_LONE = 20


@dataclass(eq=False)
class SentRequest:
    at: float
    is_refused: bool = False


class Pace:
    def __init__(self) -> None:
        #: No request goes before this.
        self.next_at = 0.0
        self._forget()

    def _forget(self) -> None:
        self._sent: deque[SentRequest] = deque()
        #: When sending began, and began again after each hold.
        self._starts: deque[float] = deque(maxlen=50)
        self._is_held = False
        self._refused_since: float | None = None
        #: By the clock of `SentRequest`, so that time on the wire is no part of the limit.
        self._reopens_at = 0.0
        self._rate: float | None = None
        self._patience = _FIRST_PATIENCE
        self._burst, self._gap = _FIRST_BURST, _FIRST_GAP

    def send(self, now: float) -> SentRequest:
        if now > self.next_at + _REST_SECONDS:
            self._forget()
        if self._is_held or not self._starts:
            self._start_again(now)
        while self._sent and self._sent[0].at < now - _MEMORY_SECONDS:
            self._sent.popleft()
        self._sent.append(sent := SentRequest(now))
        # Counted from when it was due, so that late timers do not add up.
        gap = self._next_gap(now)
        self.next_at = max(self.next_at, now - gap / 10) + gap
        return sent

    def refused(self, sent: SentRequest, now: float, hold: float | None, is_declared: bool) -> None:
        was_held = self._is_held
        # At a declared rate, a lone refusal only means that two requests arrived close together.
        if not is_declared or any(each.is_refused for each in islice(reversed(self._sent), _LONE)):
            self._is_held = True
        sent.is_refused = True
        if self._refused_since is None or self._has_sent_well_since(self._refused_since):
            self._refused_since = now
        if hold is None:
            hold = max(_SHORTEST_HOLD, (now - self._refused_since) * _HOLD_SHARE)
            # The service reopens somewhere within a hold that we guessed, so take its middle.
            reopens_at = sent.at + hold / 2
        else:
            reopens_at = sent.at + hold
        self.next_at = max(self.next_at, now + hold)
        self._reopens_at = min(self._reopens_at, reopens_at) if was_held else reopens_at

    def _has_sent_well_since(self, time: float) -> bool:
        return any(each.at > time and not each.is_refused for each in reversed(self._sent))

    def _start_again(self, now: float) -> None:
        if self._is_held:
            self._burst, self._gap = 0, _SHORTEST_HOLD
            if measured := self._measured_rate():
                self._adopt(measured, now)
        self._is_held = False
        self._starts.append(now)

    def _measured_rate(self) -> float | None:
        """From one start to the next, the service's allowance has been used up and made good."""
        accepted = [each.at for each in self._sent if not each.is_refused]
        if len(accepted) < _FEWEST:
            return None
        start = max((at for at in self._starts if at <= accepted[-_FEWEST]), default=0.0)
        since = [at for at in accepted if at >= start]
        return len(since) / max(self._reopens_at - since[0], 1e-3)

    def _adopt(self, measured: float, now: float) -> None:
        if self._rate and self._boost(now) > 1 and measured < self._rate:
            # Only trying to go faster failed. The rate was right, so try that less often.
            self._patience = min(2 * self._patience, _MAX_PATIENCE)
        else:
            self._rate, self._patience = measured, _FIRST_PATIENCE

    def _boost(self, now: float) -> float:
        return MARGIN + ((now - self._starts[-1]) / self._patience) ** 3

    def _next_gap(self, now: float) -> float:
        if self._rate:
            return 1 / (self._rate * self._boost(now))
        self._burst -= 1
        if self._burst > 0:
            return 0.0
        gap, self._gap = self._gap, self._gap * _GAP_SHRINKS
        return gap
