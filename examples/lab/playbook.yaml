- name: Check the disks
  hosts: targets
  connection: local # this lab's machines are make-believe
  gather_facts: false
  vars:
    disks: "{{ ['nvme1n1'] if inventory_hostname == 'trial002' else ['nvme1n1', 'nvme2n1'] }}"
  tasks:
    - name: Count them
      ansible.builtin.fail:
        msg: "Wanted 2 disks of ~1700 GB (rotational=False), but only matched {{ disks | length }}: {{ disks }}"
      when: disks | length < 2
