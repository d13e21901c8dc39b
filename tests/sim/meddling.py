def meddling(change, at_tick=0):
    """Return a conductor that calls `change(session)` part-way."""

    def conduct(session):
        session.run(until_tick=at_tick)
        change(session)
        session.run()

    return conduct
