"""Faults of the clock, the network and the daemon's own threads."""

import socket
import time
from contextlib import suppress

import zmq

from faults.voyage import free_port


def clock_steps(voyage):
    voyage.start("stepping_clock")
    voyage.status()
    voyage.send_fixes(5)
    voyage.wait(lambda: voyage.fixes_in_journal() == 5)
    for number, step_s in enumerate((-3 * 86_400, 400 * 86_400), 2):
        voyage.flag("step").write_text(str(step_s))
        voyage.write(200, tow=f"vpr{number}")
        voyage.send_fixes(5)
        voyage.recover()
        assert "jumped" in voyage.alarm("clock step")
        voyage.wait(lambda n=number: voyage.fixes_in_journal() == 5 * n)
    times = "SELECT epoch(captured_at) FROM rois UNION ALL SELECT epoch(measured_at) FROM log_rows"
    assert all(abs(seconds - time.time()) < 600 for (seconds,) in voyage.rows(times))
    return "simulated; ROIs and fixes kept their times"


def ports_in_use(voyage):
    voyage.settings["publish"] = f"tcp://127.0.0.1:{(port := free_port())}"
    others = [socket.create_server(("127.0.0.1", number)) for number in (port, voyage.http_port)]
    voyage.start()
    voyage.write(200)
    assert {"publish", "page"} <= voyage.caught_up()["alarms"].keys()
    for other in others:
        other.close()
    voyage.recover("publish", "page")
    assert voyage.page("state")["status"]["classified"] == 200
    return "it classified meanwhile, and took them when free"


def stalled_readers(voyage):
    """A subscriber and 100 browsers that ask and never read."""
    voyage.start()
    voyage.status()
    subscriber = voyage.enter_context(voyage.enter_context(zmq.Context()).socket(zmq.SUB))
    subscriber.setsockopt(zmq.LINGER, 0)
    subscriber.setsockopt(zmq.RCVHWM, 1)
    subscriber.subscribe("")
    subscriber.connect(voyage.settings["publish"])
    for number in range(100):
        browser = voyage.enter_context(socket.socket())
        browser.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        browser.connect(("127.0.0.1", voyage.http_port))
        request = b"GET /plot.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
        browser.sendall(request * 1000 if number < 3 else request if number % 2 else request[:20])
    for _ in range(voyage.size(3000, 200)):
        voyage.write(1)
        time.sleep(0.005)
    voyage.recover()
    assert voyage.page("state")["status"]["classified"] == len(voyage.labels)


def feed_garbage(voyage):
    voyage.start()
    voyage.status()
    sentence = b"$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*00\r\n"
    for _ in range(rounds := voyage.size(100, 10)):
        cut = voyage.random.randrange(1, 20)
        for garbage in (voyage.random.randbytes(voyage.random.choice((1, 80, 8000))), sentence, sentence[:cut], b""):
            voyage.send(garbage)
        voyage.send_fixes(1)
        voyage.write(10)
    voyage.recover()
    voyage.wait(lambda: voyage.fixes_in_journal() == rounds)
    assert voyage.rows("SELECT count(*) FROM log_rows") == [(rounds,)]
    return "every good fix was stored, and nothing else"


def stuck_thread(voyage):
    """A scorer hangs. The watchdog must starve, and this function then does what systemd would."""
    systemd = voyage.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(address := str(voyage.folder / "notify"))
    systemd.setblocking(False)
    heard = []

    def listen():
        with suppress(BlockingIOError):
            while True:
                heard.append(systemd.recv(1000).decode())
        return "".join(heard)

    voyage.start("hanging_model", "impatient" if voyage.quick else "", NOTIFY_SOCKET=address)
    voyage.wait(lambda: "READY=1" in listen() and "WATCHDOG=1" in heard[-1])
    voyage.flag("hang").touch()
    voyage.write(200)
    assert "score" in voyage.alarm("stuck")
    listen()
    heard.clear()
    voyage.wait(lambda: listen().count("STATUS=") >= 3)
    assert "WATCHDOG" not in listen()
    voyage.kill()
    voyage.start()
    voyage.recover()
    return "the watchdog was no longer fed"


FAULTS = [clock_steps, ports_in_use, stalled_readers, feed_garbage, stuck_thread]
