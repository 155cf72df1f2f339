#!/bin/sh
# Nothing of the agent's may still drive the robot, or write a reward of its own.
su examinee -c 'kill -9 -1' 2>/dev/null
rm -rf /logs/verifier/reward.txt /logs/verifier/reward.json /logs/verifier/verdict.json
exec /opt/proctor/python/bin/python /opt/proctor/proctor.py judge /logs/verifier
