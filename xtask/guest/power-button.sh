#!/bin/sh
sync
poweroff -f
