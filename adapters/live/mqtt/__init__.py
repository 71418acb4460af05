"""What the MQTT source and the MQTT sink share. Only `client.py` needs paho."""
