"""The examinee's side: `robot.py` is copied, alone, into the Python that an examinee gets."""
