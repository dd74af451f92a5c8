"""The demo's farm: some weeks of a simulated season that end now, and then go on in real time.

Four cows are given a story, so that there is something to see at any hour. The story says only what the cows
do. Every alert comes from the pipeline.
"""
