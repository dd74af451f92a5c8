"""Raw captures: the bytes of every port with their arrival times, so that they replay exactly."""
