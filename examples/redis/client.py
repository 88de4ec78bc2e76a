"""A Faultline client for Redis. Each session asks its own node's Sentinel for the master."""

import json
import sys
import threading
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

sentinels: dict[int, "redis.Redis[bytes]"] = {}
printing = threading.Lock()


def handle(request: dict[str, Any]) -> object:
    op = request["op"]
    if op == "hello":
        return {"version": 1, "workloads": ["set", "counter"]}
    if op == "open":
        node = request["node"]
        sentinels[request["session"]] = redis.Redis(node["host"], node["ports"]["26379"], socket_timeout=1)
        return None
    if op == "close":
        sentinels.pop(request["session"]).close()
        return None
    host, port = sentinels[request["session"]].execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", "db")
    with redis.Redis(host, port, socket_timeout=request["timeout_ms"] / 1000, retry=Retry(NoBackoff(), 0)) as master:
        if op == "add":
            return master.sadd("set", request["value"])
        if op == "elements":
            return [int(element) for element in master.smembers("set")]
        if op == "increase":
            return master.incrby("counter", request["value"])
        return int(master.get("counter") or 0)


def serve(request: dict[str, Any]) -> None:
    reply = {"id": request["id"]}
    try:
        reply["value"] = handle(request)
    except redis.RedisError as error:
        reply |= {"error": str(error), "definite": isinstance(error, redis.ReadOnlyError)}
    with printing:
        print(json.dumps(reply), flush=True)


for line in sys.stdin:
    threading.Thread(target=serve, args=[json.loads(line)]).start()
