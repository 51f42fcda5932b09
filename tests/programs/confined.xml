<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x17" complete_cpuset="0x1f" allowed_cpuset="0x14" nodeset="0x1" complete_nodeset="0x1" allowed_nodeset="0x1">
    <object type="NUMANode" os_index="0" cpuset="0x17" complete_cpuset="0x1f" nodeset="0x1" complete_nodeset="0x1" local_memory="1073741824"/>
    <object type="Package" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
      <object type="Core" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
        <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0302 [10de:0001] [0000:0000] 00">
        <object type="OSDev" name="cuda0" osdev_type="5"><info name="GPUModel" value="Model One"/></object>
        <object type="OSDev" name="nvml0" osdev_type="1"/>
      </object>
      <object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1a03:2000] [0000:0000] 00"/>
    </object>
    <object type="Package" os_index="1" cpuset="0x14" complete_cpuset="0x1c" nodeset="0x1" complete_nodeset="0x1">
      <object type="Core" os_index="1" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Core" os_index="3" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="1200 [1002:0002] [0000:0000] 00"/>
    </object>
  </object>
</topology>
<!-- A made-up node: hybrid cores, CPU 3 offline, a job confined to CPUs 2 and 4, two GPUs and a console adapter. -->
