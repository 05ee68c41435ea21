<?xml version="1.0" encoding="UTF-8"?>
<!-- Cyclone DDS on the loopback interface alone, with no multicast. Name this file in CYCLONEDDS_URI.
     With ROS, also set ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT. -->
<CycloneDDS>
  <Domain Id="any">
    <General>
      <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
      <AllowMulticast>false</AllowMulticast>
    </General>
    <Discovery>
      <ParticipantIndex>auto</ParticipantIndex>
      <MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>
      <Peers><Peer Address="127.0.0.1"/></Peers>
    </Discovery>
  </Domain>
</CycloneDDS>
