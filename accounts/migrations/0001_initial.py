import accounts.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Revision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('token', models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name='Tenant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('disabled', models.BooleanField(default=False, help_text='None of its keys work.')),
                ('allow_storage', models.BooleanField(default=True, help_text='If off, no response or conversation is stored, here or at a provider.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='ApiKey',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('prefix', models.CharField(db_index=True, editable=False, max_length=14)),
                ('secret_sha256', models.CharField(editable=False, max_length=64, unique=True)),
                ('models', models.JSONField(blank=True, default=list, help_text='Names or patterns, such as ["coder", "small-*"]. An empty list allows every model.', validators=[accounts.validators.list_of_text], verbose_name='allowed models')),
                ('loss_policy', models.CharField(choices=[('strict', 'strict'), ('declare', 'declare'), ('lenient', 'lenient')], default='declare', max_length=10)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('revoked_at', models.DateTimeField(editable=False, null=True)),
                ('tenant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='keys', to='accounts.tenant')),
            ],
            options={
                'verbose_name': 'API key',
                'ordering': ['tenant__name', 'name'],
                'constraints': [models.UniqueConstraint(fields=('tenant', 'name'), name='one_key_of_a_name_per_tenant')],
            },
        ),
    ]
