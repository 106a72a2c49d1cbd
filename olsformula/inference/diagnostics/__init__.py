"""Which assumptions fail, and which rows matter?"""
